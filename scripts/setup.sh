# Sourced by demo and test, in the checkout: makes .venv and installs regot, unless that is done.
# PYTHON chooses the interpreter.

wanted=$(pwd -P && cat pyproject.toml)
if [ "$wanted" != "$(cat .venv/regot-installed 2>/dev/null)" ]; then
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        python=${PYTHON:-python3}
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "regot needs Python 3.11 or later; name one, as in: PYTHON=python3.12 $0" >&2
            exit 2
        fi
        "$python" -m venv .venv
    fi
    echo "Installing regot and what it needs into .venv, which takes a few minutes, once." >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
    printf '%s\n' "$wanted" >.venv/regot-installed
fi
