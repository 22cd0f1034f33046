# Builds a phone's file system and becomes its init. Runs in fresh mount and PID namespaces.
set -eu
root=$LIVE/root
mkdir -p "$root"
mount -t tmpfs rootfs "$root"
cd "$root"
mkdir -p data dev/pts dev/shm lab old proc tmp

lend() {
    mkdir -p "$2"
    mount --rbind "$1" "$2"
    mount -o remount,bind,ro "$2"
}
lend /usr usr
case $PYTHON_HOME in /usr | /usr/*) ;; *) lend "$PYTHON_HOME" ".$PYTHON_HOME" ;; esac
for folder in etc sys system; do lend "$LIVE/$folder" $folder; done
mount --bind "$LIVE/lab" lab
mount --bind "$DATA" data
ln -s usr/lib usr/lib64 system/bin .

# adbd gets its libraries through the loader, because its children would inherit LD_LIBRARY_PATH.
libraries=
IFS=:
for folder in $ADBD_LIBRARIES; do
    lend "$folder" "apex/${folder##*/}"
    libraries=$libraries${libraries:+:}/apex/${folder##*/}
done
unset IFS

(cd dev && touch null zero full random urandom tty)
for node in null zero full random urandom tty; do mount --bind /dev/$node dev/$node; done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
mount -t proc proc proc
mount --bind "$LIVE/boot_id" proc/sys/kernel/random/boot_id

loader=$(ldd system/bin/sh | awk '$1 ~ /^\// { print $1 }')
cat >init <<INIT
$loader --library-path '$libraries' /system/bin/adbd
exit
INIT

pivot_root . old
cd /
/usr/bin/umount --lazy /old
echo up
# Devices share the host's cores, where an engine's idle threads must sleep and not spin.
# As uid 2000 in a nested user namespace the shell has no capabilities, like a real phone's.
exec /usr/bin/unshare --map-user=2000 --map-group=2000 \
    /system/bin/env -i PATH=/system/bin TMPDIR=/data/local/tmp ANDROID_DATA=/data ANDROID_ROOT=/system \
    OMP_WAIT_POLICY=passive ADBD_PORT="$ADBD_PORT" /system/bin/sh /init >&2
