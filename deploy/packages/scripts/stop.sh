[ ! -d /run/systemd/system ] || systemctl stop $units || :
! command -v systemctl >/dev/null || systemctl --quiet --no-reload disable $units || :
