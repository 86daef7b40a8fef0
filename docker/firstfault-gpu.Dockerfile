# docker build --file docker/firstfault-gpu.Dockerfile --tag firstfault:0.1.0-gpu .
FROM nvidia/cuda:13.0.1-cudnn-runtime-ubuntu24.04 AS base
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-venv && rm -rf /var/lib/apt/lists/*

FROM base AS build
COPY . /source
ENV PATH=/opt/firstfault/bin:$PATH
# The two ONNX Runtimes overwrite each other's files, so one goes before the other comes.
RUN python3 -m venv /opt/firstfault && pip install --constraint /source/requirements.lock /source \
    && pip uninstall --yes onnxruntime && pip install 'onnxruntime-gpu>=1.27'

FROM base
COPY --from=build /opt/firstfault /opt/firstfault
ENV PATH=/opt/firstfault/bin:$PATH
USER 10001:10001
ENTRYPOINT ["firstfault"]
