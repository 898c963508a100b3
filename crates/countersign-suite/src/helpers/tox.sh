# pipx starts its programs with `python -E`, which ignores PYTHONPATH and so hides the plugin.
real=$(command -v tox) && IFS= read -r first_line <"$real"
case $first_line in
  '#!'*python*' -E')
    python=${first_line#??}
    exec "${python% -E}" "$real" "$@"
    ;;
esac
exec tox "$@"
