# From the project's root: docker build -f deploy/Dockerfile -t sparsight:0.2.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md deploy/requirements.txt ./
COPY models models
COPY workers workers
COPY api api
RUN python -m venv /opt/sparsight \
    && /opt/sparsight/bin/pip install --no-cache-dir --constraint requirements.txt ".[s3,deep]"
# The image carries deep's weights, so that training chooses alike on every worker, online or not.
ARG HF_ENDPOINT
RUN HF_HOME=/opt/sparsight/weights /opt/sparsight/bin/python \
    -c "from sparsight.models.detection.network import Network; Network.fetch()" \
    && chmod -R a+rX /opt/sparsight/weights

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/sparsight --create-home sparsight
COPY --from=build /opt/sparsight /opt/sparsight
# Compiled kernels go to the home folder, so that the rest can be read-only.
ENV PATH=/opt/sparsight/bin:$PATH \
    SPARSIGHT_HOME=/var/lib/sparsight \
    NUMBA_CACHE_DIR=/var/lib/sparsight/kernels \
    HF_HOME=/opt/sparsight/weights \
    HF_HUB_OFFLINE=1
USER 10001
WORKDIR /var/lib/sparsight
VOLUME /var/lib/sparsight
EXPOSE 8000
ENTRYPOINT ["sparsight"]
CMD ["serve", "--host", "0.0.0.0"]
