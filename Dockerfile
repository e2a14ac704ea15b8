FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md app.py ./
COPY chalicelib chalicelib
COPY infra infra
COPY local local
COPY skerry skerry
RUN python3 -m venv /opt/skerry \
    && /opt/skerry/bin/python -m pip install --quiet --no-cache-dir --disable-pip-version-check \
        --constraint requirements.lock uv \
    && /opt/skerry/bin/uv pip install --quiet --system-certs --python /opt/skerry/bin/python \
        --link-mode copy --constraint requirements.lock '.[discord,slack]'

FROM python:3.12-slim
COPY --from=build /opt/skerry /opt/skerry
# The server cannot write bytecode there, and would compile its libraries at every start.
RUN /opt/skerry/bin/python -m compileall -qq -j 0 /opt/skerry/lib || true
RUN install -d -o 10001 -g 10001 /var/lib/skerry
ENV PATH=/opt/skerry/bin:$PATH \
    USER=skerry \
    HOME=/var/lib/skerry \
    SKERRY_DATA_DIR=/var/lib/skerry/data
USER 10001:10001
WORKDIR /var/lib/skerry
VOLUME /var/lib/skerry
EXPOSE 3847
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3847); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"]
CMD ["skerry", "serve", "--host", "0.0.0.0", "--port", "3847"]
