# The check sets NODE_OPTIONS itself, which drops the helpers from it.
case $NODE_OPTIONS in
  *"$COUNTERSIGN_NODE_OPTIONS"*) ;;
  *) export NODE_OPTIONS="$COUNTERSIGN_NODE_OPTIONS $NODE_OPTIONS" ;;
esac
real=$(command -v node) || exec node "$@"
# npm is a Node program too, and the scripts that it starts need this shim again. But a version
# manager may look for `node` on the PATH in turn, and must not be sent round in a circle.
[ "$COUNTERSIGN_NODE_SHIM" = $$ ] || PATH=$shimmed_path
COUNTERSIGN_NODE_SHIM=$$ exec "$real" "$@"
