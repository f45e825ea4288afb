cat <<'END'
Condorscope is installed, and nothing has been started. Its settings are in
/etc/condorscope/config.toml. To check them and start the server:
    sudo -u condorscope condorscope doctor
    sudo systemctl enable --now condorscope
END
