#!/usr/bin/env bash
# up: writes bootstrap.conf, for the cluster that the credential names or else for a kind cluster.
# down: deletes that kind cluster. A failed run leaves it, and the next run goes on with it.
set -euo pipefail
cd "$(dirname "$0")"
umask 077

name=bootstrap-$(printf %s "${PORTER_INSTALLATION_NAMESPACE:-}/$CNAB_INSTALLATION_NAME" | sha256sum | cut -c1-12)

up() {
    if [[ -s given.conf ]]; then
        cp given.conf bootstrap.conf
        return
    fi
    local clusters
    clusters=$(kind get clusters)
    if ! grep -qxF "$name" <<<"$clusters"; then
        # Only the old bootstrap cluster knew of the move. A new one would create the cluster a second time.
        if [[ $CNAB_ACTION == install && -s workload.conf ]]; then
            echo "error: this installation already has its cluster; use \`porter upgrade\`" >&2
            exit 1
        fi
        kind create cluster --name "$name" --kubeconfig bootstrap.conf
    fi
    # kind's nodes run beside this container, on a network of their own.
    if [[ $(docker inspect --format '{{index .NetworkSettings.Networks "kind"}}' "$HOSTNAME") == "<nil>" ]]; then
        docker network connect kind "$HOSTNAME"
    fi
    kind get kubeconfig --name "$name" --internal >bootstrap.conf
}

down() {
    [[ -s given.conf ]] || kind delete cluster --name "$name" --kubeconfig bootstrap.conf
}

case ${1:-} in
up | down) "$1" ;;
*)
    echo "usage: bootstrap.sh up|down" >&2
    exit 2
    ;;
esac
