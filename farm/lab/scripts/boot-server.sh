# Gives a server its own users and terminals, and becomes its init. Runs in fresh mount and PID namespaces.
set -eu
mount --bind "$LIVE/passwd" /etc/passwd
mount --bind "$LIVE/group" /etc/group
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
mount --bind /dev/pts/ptmx /dev/ptmx
echo up
# sshd would take a mapped root for the real one, and fail to switch users.
exec unshare --map-user=1000 --map-group=1000 sh -c '"$SSHD" -D -e -f "$LIVE/sshd_config"; exit' >&2
