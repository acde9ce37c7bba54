name: abilint
description: Find shared-library ABI conflicts in Python environments, wheels and libtorch trees

inputs:
  args:
    description: Targets and options for abilint, split at white space; * and ? are expanded
    default: --project
  sarif-file:
    description: Also write a SARIF report to this file
    default: ""
  working-directory:
    description: The folder to run in
    default: .

runs:
  using: composite
  steps:
    - name: Build abilint
      shell: bash
      # From its own folder, so that the caller's toolchain file and Cargo settings do not apply.
      working-directory: ${{ github.action_path }}
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --no-self-update
        cargo "+$version" install --locked --profile quick --path . --root "$RUNNER_TEMP/abilint"

    - name: Run abilint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        abilint=$RUNNER_TEMP/abilint/bin/abilint
        # shellcheck disable=SC2086 # ARGS holds several words and patterns.
        set -- $ARGS
        if [ -n "$SARIF_FILE" ]; then
          # Findings fail the step below, once they are annotated. A run that could not do its job leaves no file,
          # since an upload of it would close the alerts of what it did not check.
          "$abilint" "$@" --format sarif > "$SARIF_FILE" 2> /dev/null || [ $? = 1 ] || rm -f -- "$SARIF_FILE"
        fi
        if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then
          "$abilint" "$@" --format markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        fi
        "$abilint" "$@" --format github
