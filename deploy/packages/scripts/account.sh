getent passwd condorscope >/dev/null ||
    useradd --system --user-group --home-dir /var/lib/condorscope --shell /usr/sbin/nologin \
        --comment "Condorscope" condorscope
# The package does not own this folder, so that removing the package never removes the data.
[ -d /var/lib/condorscope ] ||
    install -d -m 700 -o condorscope -g "$(id -g condorscope)" /var/lib/condorscope
