#!/bin/sh
# Runs these tests on NFS, 9p, exFAT and ext4 with casefold, in a qemu guest with no network device.
#
#     tests/file_systems/vm.sh KERNEL_ROOT TEST_BINARY [FILE_SYSTEM...]
#
# KERNEL_ROOT holds boot/ and lib/modules/ of one Debian kernel: `/`, or where `dpkg -x` put it.
# TEST_BINARY is what `cargo test --workspace --test file_systems --no-run` prints. The guest sees
# this machine's files read-only, and uses its programs. It needs root, and Debian's qemu-system-x86,
# busybox-static, cpio, kmod, nfs-kernel-server, exfatprogs and e2fsprogs.
set -eu

if [ "${1-}" = --guest ]; then
    tests=$2
    shift 2
    export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run HOME=/run
    busybox ip link set lo up
    cd /run
    mkdir a b export
    truncate -s 256M export.img
    mkfs.ext4 -q export.img
    mount -o loop export.img export
    mount -t tmpfs none /var/lib/nfs
    mkdir /var/lib/nfs/sm /var/lib/nfs/sm.bak /var/lib/nfs/v4recovery /run/rpcbind
    touch /var/lib/nfs/etab /var/lib/nfs/rmtab
    mount -t nfsd none /proc/fs/nfsd
    rpcbind
    rpc.statd --no-notify
    exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/run/export
    rpc.mountd
    rpc.nfsd --grace-time 10 --lease-time 10 4

    for system; do
        filters="changes::given"
        # With `nosharecache`, each mount has caches of its own and asks the server for its locks.
        case $system in
        nfs4) for at in a b; do mount -t nfs -o vers=4.2,nosharecache 127.0.0.1:/ $at; done ;;
        nfs3) for at in a b; do mount -t nfs -o vers=3,nosharecache 127.0.0.1:/run/export $at; done ;;
        9p) mount -t 9p -o trans=virtio,version=9p2000.L scratch a ;;
        casefold | exfat)
            truncate -s 64M "$system.img"
            if [ "$system" = exfat ]; then
                mkfs.exfat exfat.img >/dev/null
                mount -t exfat -o loop exfat.img a
            else
                mkfs.ext4 -q -O casefold casefold.img
                mount -o loop casefold.img a
                mkdir a/folded
                chattr +F a/folded
                mount --bind a/folded a
            fi
            filters="$filters spellings"
            ;;
        esac
        # The race has 1,000 edits on NFS 4 and 100 elsewhere, since emulation is slow.
        if [ "$system" = nfs4 ]; then export FILEWARD_STRESS=1; else unset FILEWARD_STRESS; fi
        mountpoint -q b || mount --bind a b
        # shellcheck disable=SC2086
        if FILEWARD_TEST_MOUNTS=/run/a:/run/b "$tests" --nocapture $filters; then
            echo "PASSED on $system"
        fi
        for at in b a; do while mountpoint -q $at; do umount -l $at; done; done
    done
    exit
fi

kernel=$(realpath "$1") tests=$(realpath "$2")
shift 2
[ $# -gt 0 ] || set -- nfs4 nfs3 9p casefold exfat
version=$(basename "$kernel"/lib/modules/*)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/scratch" "$work/init/host"
cp "$(command -v busybox)" "$work/init/"

[ -e "$kernel/lib/modules/$version/modules.dep" ] || depmod -b "$kernel" "$version"
modules=$(modprobe -d "$kernel" -S "$version" --show-depends -a virtio_pci 9pnet_virtio 9p loop \
    crc32c_generic ext4 exfat nls_utf8 nfsd nfsv3 nfsv4 | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
{
    echo '#!/busybox sh'
    for module in $modules; do
        cp "$module" "$work/init/"
        echo "/busybox insmod /${module##*/}"
    done
    echo '/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host'
    for mount in proc:proc sysfs:sys devtmpfs:dev tmpfs:run; do
        echo "/busybox mount -t ${mount%:*} none /host/${mount#*:}"
    done
    echo "/busybox chroot /host /bin/sh '$(realpath "$0")' --guest '$tests' $*"
    echo '/busybox reboot -f'
} >"$work/init/init"
chmod +x "$work/init/init"
(cd "$work/init" && find . | cpio --quiet -o -H newc) >"$work/initrd"

qemu-system-x86_64 -accel tcg -smp 1 -m 2G -nic none -nographic -no-reboot \
    -kernel "$kernel/boot/vmlinuz-$version" -initrd "$work/initrd" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$work/scratch,mount_tag=scratch,security_model=none" \
    </dev/null | tee "$work/log"
[ "$(grep -c '^PASSED on' "$work/log")" = $# ]
