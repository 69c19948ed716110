FROM python:3.11-slim-bookworm

# Java is for the METEOR and SPICE metrics, and Rhino for SPICE.
RUN apt-get update \
    && apt-get install -y --no-install-recommends default-jre-headless librhino-java \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /source
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir ".[s3]"

RUN useradd --create-home moco && install -d -o moco /data
USER moco
WORKDIR /data
ENV MOCO_DATA_DIR=/data HF_HOME=/data/weights
VOLUME /data
EXPOSE 8000
CMD ["moco", "serve", "--host", "0.0.0.0"]
