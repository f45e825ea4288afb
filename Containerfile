ARG BASE=python:3.11-slim

FROM $BASE AS build
COPY pyproject.toml hatch_build.py README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/condorscope && /opt/condorscope/bin/pip install --no-cache-dir /source

FROM $BASE
COPY --from=build /opt/condorscope /opt/condorscope
RUN useradd --uid 9888 --create-home condorscope \
    && install -d -m 700 -o condorscope /data \
    && install -d -o condorscope /monitoring
USER 9888
# With no HTCondor configuration in the image, the pool is named by CONDORSCOPE_POOL or --pool.
ENV PATH=/opt/condorscope/bin:$PATH \
    CONDOR_CONFIG=ONLY_ENV \
    CONDORSCOPE_DATA=/data \
    CONDORSCOPE_LISTEN=0.0.0.0:9888 \
    CONDORSCOPE_ACCESS=metrics
VOLUME /data
EXPOSE 9888
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9888/healthz')"]
ENTRYPOINT ["condorscope"]
CMD ["serve"]
