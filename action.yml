name: Countersign gate
description: Fails a pull request unless complete runs, on the base branch's terms, account for all that it changes.

inputs:
  base:
    description: The branch that the pull request is to be merged into. The checkout must have its history.
    default: origin/${{ github.base_ref }}
  bundle:
    description: The bundle, or the folder of bundles.
    default: .countersign-runs
  working-directory:
    description: The folder of countersign.toml.
    default: .
  run-checks:
    description: Whether to run the base's checks here. Without that, each rebase or merge needs a new export.
    default: "true"
  no-exceptions:
    description: Whether to fail if a run was granted any exception.
    default: "false"
  signers:
    description: An allowed signers file of the base's. If it is given, one of its keys must have signed each bundle.
    default: ""

runs:
  using: composite
  steps:
    # In the checkout, its rust-toolchain.toml and .cargo/config.toml would decide how the gate is built.
    - name: Install Countersign
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path crates/countersign-cli --root "$RUNNER_TEMP/countersign"
    - name: Judge the pull request
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_BASE: ${{ inputs.base }}
        GATE_BUNDLE: ${{ inputs.bundle }}
        GATE_RUN_CHECKS: ${{ inputs.run-checks }}
        GATE_NO_EXCEPTIONS: ${{ inputs.no-exceptions }}
        GATE_SIGNERS: ${{ inputs.signers }}
      run: sh "$GITHUB_ACTION_PATH/.github/gate.sh" "$RUNNER_TEMP/countersign/bin/countersign"
