echo "Condorscope's data stays in /var/lib/condorscope, and so does its account."
