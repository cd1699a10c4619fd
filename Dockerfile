FROM python:3.11-slim AS build
# "iris" brings InterSystems' driver, which has a licence of its own. Leave EXTRAS empty for a small image.
ARG EXTRAS=semantic,iris
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/overread/bin:$PATH
RUN python -m venv /opt/overread
WORKDIR /source
COPY requirements.lock ./
# PyPI's build of PyTorch brings gigabytes of GPU libraries. Name PyTorch's own CPU index to leave them out.
ARG TORCH_INDEX=
RUN [ -z "$TORCH_INDEX" ] || pip install --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch
COPY . .
RUN pip install --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN apt-get update && apt-get install -y --no-install-recommends tesseract-ocr tesseract-ocr-ces \
 && rm -r /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /data --no-create-home overread \
 && install --directory --owner overread --group overread --mode 700 /data
COPY --from=build /opt/overread /opt/overread
ENV PATH=/opt/overread/bin:$PATH PYTHONUNBUFFERED=1 OVERREAD_DATA=/data HF_HOME=/data/models
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080 2575
HEALTHCHECK --interval=15s --start-period=30s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health', timeout=5)"]
CMD ["overread", "serve", "--data", "/data", "--host", "0.0.0.0", "--port", "8080", "--mllp-port", "2575", \
     "--mllp-local-until-allowed"]
