# docker build --file docker/firstfault.Dockerfile --tag firstfault:0.1.0 .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/firstfault && /opt/firstfault/bin/pip install --constraint /source/requirements.lock /source

FROM python:3.12-slim
COPY --from=build /opt/firstfault /opt/firstfault
ENV PATH=/opt/firstfault/bin:$PATH
USER 10001:10001
ENTRYPOINT ["firstfault"]
