FROM node:26-trixie-slim AS node

FROM python:3.14-slim-trixie AS build
# npm downloads the viewers while the wheel is built.
COPY --from=node /usr/local /opt/node
RUN apt-get update && apt-get install -y --no-install-recommends libatomic1
ENV PATH=$PATH:/opt/node/bin VIRTUAL_ENV=/opt/rubricator PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.lock .
# scripts/check-docker-install runs each one-line RUN command that uses $VIRTUAL_ENV.
RUN python -m venv "$VIRTUAL_ENV"
RUN "$VIRTUAL_ENV/bin/pip" install --quiet --require-hashes --no-deps -r requirements.lock
COPY . .
RUN "$VIRTUAL_ENV/bin/pip" install --quiet --no-deps .

FROM python:3.14-slim-trixie
ARG LANGUAGES="eng fra deu frk lat osd spa ita nld por cat ces dan fin hun nor pol ron swe tur rus ukr ell"
RUN apt-get update \
    && apt-get install -y --no-install-recommends tesseract-ocr $(printf 'tesseract-ocr-%s ' $LANGUAGES) \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home rubricator \
    && install -d -o rubricator /data
COPY --from=build /opt/rubricator /opt/rubricator
ENV PATH=/opt/rubricator/bin:$PATH RUBRICATOR_DATA_DIR=/data
USER rubricator
RUN rubricator doctor --fetch-models && rm -rf /data/*
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
CMD ["rubricator", "serve", "--host", "0.0.0.0"]
