FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY monitor monitor
RUN python -m venv /opt/txmon && /opt/txmon/bin/pip install --no-cache-dir '.[avro,aws]'

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --no-create-home txmon && install -d -o txmon -m 0700 /var/lib/txmon
COPY --from=build /opt/txmon /opt/txmon
ENV PATH=/opt/txmon/bin:$PATH
USER 10001
WORKDIR /var/lib/txmon
VOLUME /var/lib/txmon
EXPOSE 9464
HEALTHCHECK --interval=15s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["txmon"]
CMD ["run", "--config", "/etc/txmon/monitor.yml"]
