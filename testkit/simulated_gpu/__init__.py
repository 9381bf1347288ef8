"""An H100 that only sleeps, behind the real GPU path, to measure the host that feeds it."""
