# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml README.md requirements.lock ./
COPY consistencia_assets consistencia_assets
RUN pip install --no-cache-dir -c requirements.lock ".[postgres,mysql,cassandra,mail]"

# No DAGSTER_HOME: with one, a command would not write our dagster.yaml, which turns telemetry off.
ENV CONSISTENCIA_HOME=/var/lib/consistencia
RUN useradd --create-home consistencia && install -d -o consistencia $CONSISTENCIA_HOME $CONSISTENCIA_HOME/dagster
USER consistencia
WORKDIR /home/consistencia
