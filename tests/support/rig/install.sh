#!/usr/bin/env bash
# Installs the real programs that the integration tests run, into one folder and without
# starting any service. What is already there is left alone.
#
#   install.sh         a Kubernetes control plane, Flux, Prometheus, Alertmanager, VictoriaMetrics,
#                      Synapse, Gitea, Helm, actionlint and PostgreSQL; and Chromium, as a system package
#   install.sh model   those, llama-server and a small model
#   install.sh opensearch   those of the first, and OpenSearch
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
rig=${RUNLORE_RIG:-$HOME/.cache/runlore-rig}
model=HuggingFaceTB/SmolLM2-135M-Instruct

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

installed() {
  local program
  for program; do [[ -x $rig/bin/$program ]] || return 1; done
}

# link FOLDER PROGRAM...: comes last in each step, so that an interrupted step is run again.
link() {
  local folder=$1 program
  shift
  for program; do
    [[ -x $folder/$program ]] || fail "the packages left no $program in $folder"
    ln -sf "$folder/$program" "$rig/bin/$program"
  done
}

# from_conda PREFIX PACKAGE...
from_conda() {
  local prefix=$1
  shift
  command -v micromamba >/dev/null ||
    fail "micromamba is needed to install $*. Put it on PATH and run this again."
  echo "Installing $*"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@"
}

# from_debian PREFIX PACKAGE...: unpacks instead of installing, which would start the services.
from_debian() {
  local prefix=$1 archive
  shift
  command -v apt-get >/dev/null ||
    fail "apt-get is needed to install $*. Elsewhere, link the programs into $rig/bin."
  echo "Installing $*"
  rm -rf "$prefix"
  mkdir -p "$prefix"
  (
    cd "$prefix"
    if ! apt-get -qq download "$@" 2>/dev/null; then
      apt-get -qq update || fail "the package lists are out of date. Run: sudo apt-get update"
      apt-get -qq download "$@"
    fi
    for archive in *.deb; do dpkg -x "$archive" .; done
    rm -- *.deb
  )
}

install_kubernetes() {
  local programs=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl)
  installed "${programs[@]}" && return
  from_conda "$rig/kubernetes" etcd kubernetes-server=1.34 kubernetes-client=1.34
  link "$rig/kubernetes/bin" "${programs[@]}"
}

install_monitoring() {
  local programs=(prometheus promtool prometheus-alertmanager amtool)
  installed "${programs[@]}" && return
  from_debian "$rig/monitoring" prometheus prometheus-alertmanager
  # Debian's Alertmanager reads its templates from a fixed path, where only root could put them.
  # A relative path of the same length lets monitoring.py supply the unpacked ones.
  LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|usr/share/prometheus//alertmanager|g' \
    "$rig/monitoring/usr/bin/prometheus-alertmanager"
  link "$rig/monitoring/usr/bin" "${programs[@]}"
}

install_victoria() {
  installed victoria-metrics && return
  from_debian "$rig/victoria" victoria-metrics
  link "$rig/victoria/usr/bin" victoria-metrics
}

install_flux() {
  installed flux && return
  from_conda "$rig/flux" flux
  link "$rig/flux/bin" flux
}

install_synapse() {
  installed synapse_homeserver && return
  echo "Installing matrix-synapse"
  rm -rf "$rig/synapse"
  python3 -m venv "$rig/synapse"
  "$rig/synapse/bin/pip" install --quiet --disable-pip-version-check matrix-synapse
  link "$rig/synapse/bin" synapse_homeserver
}

install_gitea() {
  installed gitea && return
  from_conda "$rig/gitea" gitea=1.25
  link "$rig/gitea/bin" gitea
}

install_helm() {
  installed helm && return
  from_conda "$rig/helm" kubernetes-helm
  link "$rig/helm/bin" helm
}

install_actionlint() {
  installed actionlint shellcheck && return
  from_conda "$rig/actionlint" actionlint shellcheck
  link "$rig/actionlint/bin" actionlint shellcheck
}

install_postgres() {
  local programs=(postgres initdb pg_dump pg_restore)
  installed "${programs[@]}" && return
  from_conda "$rig/postgres" postgresql
  link "$rig/postgres/bin" "${programs[@]}"
}

install_opensearch() {
  installed opensearch && return
  from_conda "$rig/opensearch" opensearch
  link "$rig/opensearch/bin" opensearch
}

# Installed rather than unpacked, since it needs dozens of the system's libraries.
install_chromium() {
  command -v chromium >/dev/null || installed chromium && return
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  [[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
  echo "Installing chromium"
  { "${apt[@]}" update && "${apt[@]}" install --no-install-recommends chromium fonts-liberation; } \
    >/dev/null || fail "Chromium could not be installed. Put one on PATH as chromium."
}

install_llama() {
  installed llama-server && return
  from_conda "$rig/llama" 'llama.cpp=*=cpu*'
  link "$rig/llama/bin" llama-server
}

install_model() {
  local file=$rig/models/${model#*/}.gguf venv=$rig/converter
  [[ -f $file ]] && return
  echo "Converting $model"
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check gguf huggingface-hub safetensors
  mkdir -p "$rig/models"
  # -I keeps the modules beside the script from shadowing installed ones.
  "$venv/bin/python" -I "$here/convert_model.py" "$model" "$file.partial"
  mv "$file.partial" "$file"
}

[[ $# -eq 0 || $* == model || $* == opensearch ]] || fail "usage: install.sh [model|opensearch]"
mkdir -p "$rig/bin"
rig=$(cd "$rig" && pwd)

install_kubernetes
install_monitoring
install_victoria
install_flux
install_synapse
install_gitea
install_helm
install_actionlint
install_postgres
install_chromium
if [[ $* == opensearch ]]; then
  install_opensearch
fi
if [[ $* == model ]]; then
  install_llama
  install_model
fi
echo "The test rig is in $rig"
