# The check sets PYTHONPATH itself, which drops the helpers from it.
case :$PYTHONPATH: in
  *":$folder/python:"*) ;;
  *) export PYTHONPATH="$folder/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$program" "$@"
