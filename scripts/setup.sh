# Sourced by `demo` and `test`: makes .venv, installs "$1" into it, and makes sure that there is a Vulkan driver.

has_vulkan_driver() {
    .venv/bin/python -c '
import sys
from gpuarray.runtime.adapters import adapters
sys.exit(not any(adapter.info["backend_type"] == "Vulkan" for adapter in adapters()))' 2>/dev/null
}

install_debian_packages() {
    echo "Installing Debian's $* with apt-get."
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
echo "Installing gpuarray and its dependencies into .venv."
# Compiling every installed module takes longer than installing it. Python compiles and keeps the few that are imported.
unset PYTHONDONTWRITEBYTECODE
.venv/bin/pip install --quiet --disable-pip-version-check --no-compile --editable "$1"

if [ "$(uname)" = Linux ] && command -v apt-get >/dev/null && ! has_vulkan_driver; then
    echo "No Vulkan driver was found, so a software one will run the kernels."
    install_debian_packages mesa-vulkan-drivers
fi
