PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c requirements.lock
CONDA := micromamba create --quiet --yes --override-channels -c conda-forge
SUPPORT := consistencia_assets_tests/support

export DAGSTER_DISABLE_TELEMETRY := 1
# Many images set it, and each process that a test starts would then compile the product anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-all test-ranges lint campaign benchmark pictures schema lock browser dovecot mariadb

demo: .venv/product
	$(BIN)/consistencia demo $(ARGS)

# Without micromamba, the tests of these servers skip, or fail under CI=true.
ifneq ($(shell command -v micromamba),)
OPENSEARCH := $(if $(TEST_OPENSEARCH_URL),,.tools/opensearch/ready)
SERVERS := $(OPENSEARCH) .tools/bigquery/ready .tools/postgres/ready .tools/mysql/ready .tools/tofu/ready
endif

quick: lint
	$(BIN)/pytest -n 2 -m quick $(ARGS)

test: lint $(SERVERS) browser dovecot mariadb
	$(BIN)/pytest -n 2 -m 'not slow' $(ARGS)

test-all: test .tools/dbt/ready
	$(BIN)/pytest -n 2 -m slow
	$(MAKE) test-ranges
	$(MAKE) benchmark ARGS='--uuids 10000 --rows 10000 --repeats 1'

# The engine's tests, with the oldest and then the newest duckdb and sqlglot that pyproject.toml allows.
RANGES = $(shell sed -n 's/^ *"\(\(duckdb\|sqlglot\)>=[^"]*\)",/\1/p' pyproject.toml)
OLDEST = $(foreach range,$(RANGES),$(shell echo '$(range)' | sed 's/>=/==/; s/,.*//'))
ENGINE_TESTS := $(addprefix consistencia_assets_tests/,compare diffing/test_options.py layers systems/test_values.py warehouse gaps)
test-ranges: .venv/test
	rm -rf .tools/oldest .tools/newest
	$(BIN)/pip install --quiet --no-deps --target .tools/oldest $(OLDEST)
	$(BIN)/pip install --quiet --no-deps --target .tools/newest $(foreach range,$(RANGES),'$(range)')
	PYTHONPATH=$(abspath .tools/oldest) $(BIN)/pytest -n 2 -m quick $(ENGINE_TESTS)
	PYTHONPATH=$(abspath .tools/newest) $(BIN)/pytest -n 2 -m quick $(ENGINE_TESTS)

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

campaign: .venv/test $(OPENSEARCH) .tools/postgres/ready
	$(BIN)/python -m consistencia_assets_tests.faults $(ARGS)

benchmark: .venv/benchmark $(OPENSEARCH) .tools/postgres/ready .tools/mysql/ready
	$(BIN)/python -m benchmarks $(ARGS)

pictures: .venv/test
	$(BIN)/python -m consistencia_assets_tests.pictures

schema: .venv/product
	$(BIN)/python -c 'import json; from consistencia_assets.project.declaration import Declaration as D; \
		print(json.dumps(D.model_json_schema(), indent=2))' > docs/consistencia.schema.json

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		pyproject.toml -o requirements.lock

.venv/product: pyproject.toml requirements.lock
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "consistencia needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/test: .venv/product
	$(INSTALL) -e '.[test]'
	touch $@

.venv/benchmark: .venv/test
	$(INSTALL) -e '.[benchmark]'
	touch $@

.tools/opensearch/ready:
	$(CONDA) -p $(abspath $(@D)) 'opensearch=3'
	touch $@

.tools/postgres/ready:
	$(CONDA) -p $(abspath $(@D)) postgresql
	touch $@

.tools/mysql/ready:
	$(CONDA) -p $(abspath $(@D)) 'mysql-server=9'
	touch $@

# The wheel as a user of dbt would install it, with no lock file. It is built anew each time, from a copy of the source.
# dbt-core 1.12 needs a parser that downloads a program from GitHub as it is installed, which not every machine allows.
.PHONY: .tools/dbt/ready
.tools/dbt/ready:
	$(PYTHON) -m venv $(@D)
	rm -rf $(@D)/source && mkdir $(@D)/source && cp -r consistencia_assets pyproject.toml README.md $(@D)/source
	$(@D)/bin/pip wheel --quiet --no-deps --wheel-dir $(@D)/source $(@D)/source
	$(@D)/bin/pip install --quiet $(@D)/source/*.whl dagster-dbt 'dbt-core<1.12' dbt-duckdb dagster-duckdb dagster-dg-cli
	$(@D)/bin/pip install --quiet --no-deps --force-reinstall $(@D)/source/*.whl
	$(@D)/bin/pip check

.tools/tofu/ready:
	$(CONDA) -p $(abspath $(@D)) opentofu 'terraform-provider-google=7'
	touch $@

# The emulator needs its own Python, and an older DuckDB than it asks for: hence --no-deps.
.tools/bigquery/ready: $(SUPPORT)/bigquery_emulator.lock
	$(CONDA) -p $(abspath $(@D)) python=3.13 pip
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps -r $<
	$(@D)/bin/python -P $(SUPPORT)/bigquery_launcher.py --install
	touch $@

# Only CI may install a system package unasked.
browser:
ifeq ($(CI),true)
	command -v chromium || (apt-get update -qq && apt-get install -y -qq chromium >/dev/null)
endif

# These packages have only programs, and start no service.
mariadb:
ifeq ($(CI),true)
	test -x /usr/sbin/mariadbd -a -x /usr/bin/my_print_defaults || (apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends mariadb-server-core mariadb-client-core >/dev/null)
endif

dovecot:
ifeq ($(CI),true)
	test -x /usr/sbin/dovecot || (apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends dovecot-imapd openssl >/dev/null)
endif
