# The body of the RUN instruction that `build` prints. `mirror`, `client` and `extras` are set ahead of it.
# Comments are dropped and the lines are joined into one, so each command ends in `;`. POSIX sh only.

fail() { echo "error: $*" >&2; exit 1; };
has() { command -v "$1" >/dev/null 2>&1; };

# The build secret holds the mirror's URL with its credentials. Messages name `mirror` instead.
source=$mirror;
if [ -s /run/secrets/KUBERNETES_MIXIN_MIRROR ]; then source=$(tr -d '\r\n' </run/secrets/KUBERNETES_MIXIN_MIRROR); fi;
base=${source%%[?]*};
query=${source#"$base"};

# TARGETARCH may describe the builder rather than a base image that is pinned to a platform.
case $(uname -m) in
  x86_64|amd64) arch=amd64;;
  aarch64|arm64) arch=arm64;;
  armv*) arch=arm;;
  i?86) arch=386;;
  ppc64le|s390x) arch=$(uname -m);;
  *) fail "kubectl is not released for $(uname -m)";;
esac;

add() {
  if has apt-get; then apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@";
  elif has apk; then apk add --no-cache "$@";
  else
    for manager in dnf microdnf tdnf yum zypper; do
      if has $manager; then $manager install -y "$@"; return; fi;
    done;
    return 1;
  fi;
};

# Bundles' scripts count on curl on apt bases. Elsewhere a wget that is already there will do.
if ! has curl && { has apt-get || ! has wget; }; then
  add curl ca-certificates || has wget || fail "cannot install curl; add curl or wget to the base image";
elif has apt-get && [ ! -s /etc/ssl/certs/ca-certificates.crt ]; then
  add ca-certificates || echo "warning: cannot install ca-certificates" >&2;
fi;

# A BusyBox that is built without timeouts crashes on -T.
wget_limits=;
if wget --help 2>&1 | grep -q -e '-T[ ,]'; then wget_limits='-T 30 -t 1'; fi;

work=$(mktemp -d);
trap 'rm -rf "$work"' EXIT;

# get PATH FILE. Returns 1 if the mirror lacks the file, and ends the build on any other failure.
get() {
  for pause in 0 1 2; do
    sleep $pause;
    # BusyBox's wget cannot reach an HTTPS host through a proxy.
    if [ $pause = 2 ] && ! has curl; then add curl ca-certificates || true; fi;
    if has curl; then
      curl -fsSLg --connect-timeout 20 --speed-limit 1 --speed-time 30 -o "$2" "${base%/}/$1$query" 2>"$work/log" && return;
    else
      wget $wget_limits -O "$2" "${base%/}/$1$query" 2>"$work/log" && return;
    fi;
    why=$(grep -v :// "$work/log" | grep -iE 'error|curl:|wget:|failed' | tail -n 1);
    if echo "$why" | grep -qE '(error:|ERROR|HTTP/[0-9.]+) (403|404|410)'; then return 1; fi;
  done;
  fail "cannot get $mirror/$1: $why";
};

# Like get, with the published checksum. Releases before v1.16 have only a SHA-512.
get_verified() {
  for sum in sha256 sha512; do
    if get "$1.$sum" "$work/sum"; then
      get "$1" "$2" || return 1;
      expected=$(head -n 1 "$work/sum" | tr A-F a-f);
      expected=${expected%%[!0-9a-f]*};
      actual=$(${sum}sum <"$2") || fail "the base image needs ${sum}sum";
      [ "${actual%% *}" = "$expected" ] || fail "$mirror/$1 has the checksum ${actual%% *}, but the mirror publishes $expected";
      return;
    fi;
  done;
  return 1;
};

# Sets `version` to the release's tag, and leaves its kubectl in the work folder.
fetch() {
  version=$1;
  case $1 in stable*)
    get "release/$1.txt" "$work/tag" || fail "cannot get $mirror/release/$1.txt: $why";
    version=$(head -n 1 "$work/tag" | tr -d '\r ');
    echo "$version" | grep -qxE 'v[0-9]+[.][0-9]+[.][0-9]+' || fail "$mirror/release/$1.txt holds no version";;
  esac;
  bare=release/$version/bin/linux/$arch/kubectl;
  archive=$version/kubernetes-client-linux-$arch.tar.gz;
  if ! get_verified "$bare" "$work/kubectl"; then
    missing="cannot get kubectl $version for linux/$arch with its checksum from $mirror/$bare: $why";
    get_verified "$archive" "$work/archive" || get_verified "release/$archive" "$work/archive" || fail "$missing";
    { has tar && has gzip; } || add tar gzip || fail "the base image needs tar and gzip";
    tar -xzOf "$work/archive" kubernetes/client/bin/kubectl >"$work/kubectl" || fail "$mirror/$archive holds no kubectl";
  fi;
};

# A copy, unlike a move, takes on the security label of its new folder.
place() { mkdir -p "$1"; rm -f "$1/kubectl"; cp "$work/kubectl" "$1/kubectl"; chmod 755 "$1/kubectl"; echo "Installed kubectl $version in $1"; };

umask 022;
fetch "$client";
place /usr/local/bin;
for extra in $extras; do fetch "$extra"; place "/usr/local/lib/kubectl/$version"; done
