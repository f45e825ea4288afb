# Only what is running is restarted.
[ ! -d /run/systemd/system ] || systemctl try-restart $units || :
