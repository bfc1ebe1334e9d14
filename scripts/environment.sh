# Sourced by the other scripts: moves to the checkout and activates .venv, creating it if need be.
# It needs Python 3.11 or later and a C linker. If Rust is missing, maturin fetches it for the build.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
python -m pip install --quiet "pip>=25.1"
mkdir -p .venv/r-library
export R_LIBS=$PWD/.venv/r-library RETICULATE_PYTHON=$PWD/.venv/bin/python
