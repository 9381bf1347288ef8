# From the root of the repository:  docker build -f k8s/Dockerfile -t REGISTRY/bladeray:0.1.0 .
ARG PYTHON=3.11

# The compiler must have the major CUDA version that the pinned PyTorch was built with.
FROM nvidia/cuda:13.0.2-devel-ubuntu22.04 AS cuda

FROM python:${PYTHON}-bookworm AS mamba
COPY --from=cuda /usr/local/cuda-13.0 /usr/local/cuda
COPY constraints.txt .
RUN pip install --no-cache-dir -c constraints.txt torch numpy ninja packaging setuptools wheel
ARG MAMBA=2.3.2.post1
ENV CUDA_HOME=/usr/local/cuda MAMBA_FORCE_BUILD=TRUE MAMBA_KEEP_CUDA_BUILD=TRUE MAX_JOBS=4
# This release asks for C++17, and PyTorch's headers need C++20.
RUN pip download --no-deps --no-build-isolation --no-binary mamba-ssm "mamba-ssm==${MAMBA}" \
    && mkdir /source && tar -xf mamba_ssm-*.tar.gz -C /source --strip-components 1 \
    && sed -i 's/-std=c++17/-std=c++20/' /source/setup.py \
    && pip wheel --no-deps --no-build-isolation --wheel-dir /wheels /source

FROM python:${PYTHON}-slim-bookworm
# gcc is for Triton, wget for KubeRay's probes, and the rest for Ray's cluster launcher.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev wget openssh-client procps rsync \
    && rm -rf /var/lib/apt/lists/*

# Not in a virtual environment: KubeRay starts a login shell, which resets PATH.
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY bladeray /app/bladeray
COPY jobs /app/jobs
RUN --mount=from=mamba,source=/wheels,target=/wheels \
    pip install --no-cache-dir -c constraints.txt /wheels/*.whl ".[mamba]" \
    && rm -r /app/bladeray

ARG BACKBONE=vit_small_patch14_dinov2.lvd142m
RUN python -c "from huggingface_hub import hf_hub_download as fetch; \
fetch('timm/${BACKBONE}', 'model.safetensors', local_dir='/opt/backbones/${BACKBONE}')" \
    && chmod -R a+rX /opt/backbones

# Ray's own processes start before bladeray is imported, so they get its switches here.
ENV BLADERAY_BACKBONES=/opt/backbones \
    HF_HUB_OFFLINE=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=none
# nvJPEG's hardware decoder needs `video`. GKE mounts the driver here, and tells the loader nothing.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

RUN useradd --create-home --uid 1000 ray
USER 1000
# Without this file, Ray's head asks the cloud's metadata address where it is running.
RUN echo '{}' > /home/ray/ray_bootstrap_config.yaml
CMD ["bladeray", "--help"]
