# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml README.md requirements.lock ./
COPY consistencia_assets consistencia_assets
RUN pip install --no-cache-dir -c requirements.lock ".[postgres]"

ENV CONSISTENCIA_HOME=/var/lib/consistencia DAGSTER_HOME=/var/lib/consistencia/dagster
RUN useradd --create-home consistencia && install -d -o consistencia $CONSISTENCIA_HOME $DAGSTER_HOME
USER consistencia
WORKDIR /home/consistencia
