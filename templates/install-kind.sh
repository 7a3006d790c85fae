# Follows install-kubectl.sh in the same instruction, and uses its functions. `kind_mirror` is set ahead of it.
# If that is empty, kind is in the folder `kind` of kubectl's mirror.

kind=v0.32.0;
case $arch in
  amd64) expected=50030de23cf40a18505f20426f6a8506bedf13c6e509244bd1fa9463721b0f54;;
  arm64) expected=b92cd615e97585de8ddade28ed5cd7feb4248d717c233eea5b03c37298900f5d;;
  *) fail "kind is not released for $arch";;
esac;

file=$kind/kind-linux-$arch;
if [ -n "$kind_mirror" ]; then mirror=$kind_mirror; base=$kind_mirror; query=; else file=kind/$file; fi;
get "$file" "$work/kind" || fail "cannot get $mirror/$file: $why; put it there, or name another mirror in localCluster.mirror";
actual=$(sha256sum <"$work/kind") || fail "the base image needs sha256sum";
[ "${actual%% *}" = "$expected" ] || fail "$mirror/$file has the checksum ${actual%% *}, but kind $kind has $expected";
rm -f /usr/local/bin/kind; cp "$work/kind" /usr/local/bin/kind; chmod 755 /usr/local/bin/kind;
echo "Installed kind $kind in /usr/local/bin";

# Each distribution has its own name for Docker's client.
for package in docker-cli docker-ce-cli moby-cli docker.io docker; do has docker || add $package || true; done;
has docker || fail "cannot install Docker's client; add it to the base image"
