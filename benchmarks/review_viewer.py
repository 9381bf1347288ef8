"""How soon the review's viewer shows the next photo, in Chromium without a GPU.

python -m benchmarks.review_viewer DEST [--photos 7]

DEST is a finished survey whose first turbine has more photos than that. It needs a quiet machine.
"""

import shutil
import subprocess
import sys
from statistics import median

import typer
from playwright.sync_api import sync_playwright

_PRESS_AND_TIME = """async (key) => {
    const canvas = document.getElementById("large"), before = canvas.dataset.showing;
    const frame = () => new Promise(requestAnimationFrame);
    while (document.body.ariaBusy === "true") await frame();
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    while (["", before].includes(canvas.dataset.showing)) await frame();
    await frame();
    return performance.now() - start;
}"""


def main(dest: str, photos: int = 7, look_s: float = 2.0) -> None:
    """First with `look_s` on each photo, in which the next loads, and then back with no pause."""
    command = [sys.executable, "-m", "bladeray", "review", dest]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            assert server.stdout
            browser = driver.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            page.add_init_script("""sessionStorage.review = '{"mode": "photos"}'""")
            page.goto(server.stdout.readline().split()[-1])
            page.wait_for_selector("#large:not([data-showing=''])[data-showing]", timeout=0)
            for key, pause_s in (("ArrowRight", look_s), ("ArrowLeft", 0)):
                times_ms = []
                for _ in range(photos):
                    page.wait_for_timeout(1000 * pause_s)
                    times_ms.append(page.evaluate(_PRESS_AND_TIME, key))
                print(
                    f"After {pause_s} s: median {median(times_ms):.0f} ms, most {max(times_ms):.0f}"
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    typer.run(main)
