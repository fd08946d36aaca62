name: Kijun
description: Gates a pull request, and makes it the baseline once it is merged.

inputs:
  system:
    description: The [systems.NAME] entry to run. By default, the only one.
    default: ""
  cases:
    description: The file of cases. By default evals/cases.jsonl, or else the baseline's.
    default: ""
  max-trials:
    description: The most trials of each case that one run adds.
    default: ""
  max-calls:
    description: The most calls that one run makes.
    default: ""
  working-directory:
    description: The folder that holds kijun.toml.
    default: .
  name:
    description: Names the comment and the artifact. Give each gate in a repository its own.
    default: kijun
  retention-days:
    description: How long the evidence is kept. It holds the outputs' texts.
    default: "14"

# Inputs and branch names reach the scripts only as variables, so none is ever run as code.
runs:
  using: composite
  steps:
    # A rerun of a job loses that job's artifacts, but not its cache.
    - name: Restore the last evidence
      if: github.event_name != 'push'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}
        key: ${{ inputs.name }}/${{ github.event.number }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}/${{ github.event.number }}/
    - name: Gate
      if: github.event_name != 'push'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        GATE_NAME: ${{ inputs.name }}
        GATE_SYSTEM: ${{ inputs.system }}
        GATE_CASES: ${{ inputs.cases }}
        GATE_TRIALS: ${{ inputs.max-trials }}
        GATE_CALLS: ${{ inputs.max-calls }}
      run: >
        kijun ci gate --github "$GATE_NAME" --keep "$RUNNER_TEMP/$GATE_NAME"
        --base "origin/$GITHUB_BASE_REF"
        ${GATE_SYSTEM:+--system "$GATE_SYSTEM"} ${GATE_CASES:+--cases "$GATE_CASES"}
        ${GATE_TRIALS:+--max-trials "$GATE_TRIALS"} ${GATE_CALLS:+--max-calls "$GATE_CALLS"}
    - name: Keep the evidence for the next run
      if: always() && github.event_name != 'push'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}
        key: ${{ inputs.name }}/${{ github.event.number }}/${{ github.run_id }}-${{ github.run_attempt }}
    - name: Keep the evidence for review and promotion
      if: always() && github.event_name != 'push'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-${{ github.event.number }}
        path: ${{ runner.temp }}/${{ inputs.name }}
        retention-days: ${{ inputs.retention-days }}
        if-no-files-found: ignore
        overwrite: true
    - name: Promote
      if: github.event_name == 'push'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        GATE_NAME: ${{ inputs.name }}
        GATE_CALLS: ${{ inputs.max-calls }}
      run: |
        kijun ci promote --github "$GATE_NAME" --keep "$RUNNER_TEMP/$GATE_NAME" \
          ${GATE_CALLS:+--max-calls "$GATE_CALLS"}
        git add -- kijun.lock 'evals/b*.jsonl' # the baseline, and the best one
        git diff --cached --quiet && exit
        git config user.name 'github-actions[bot]'
        git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
        git commit --quiet --message "Make $GITHUB_SHA the baseline"
        git pull --quiet --rebase --autostash origin "$GITHUB_REF"
        git push --quiet origin "HEAD:$GITHUB_REF" || {
          echo "::error::The new baseline could not be pushed. Set KIJUN_DEPLOY_KEY to a deploy key that may bypass this branch's rules."
          exit 2
        }
