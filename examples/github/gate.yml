# Copy to .github/workflows/. It gates each pull request, and comments with the reason.
name: Release gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # --base reads the lock from the target branch
      - uses: astral-sh/setup-uv@v6
      - name: Install your project, which depends on Kijun
        run: uv sync --locked
      - name: Generate the candidate's outputs
        run: uv run kijun generate evals/cases.jsonl --system assistant --run candidate
      - name: Decide
        run: >
          uv run kijun gate candidate --base "origin/$GITHUB_BASE_REF"
          --bundle bundle.json --format markdown --output report.md
      - name: Say why
        if: ${{ !cancelled() && hashFiles('report.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          cat report.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file report.md --edit-last --create-if-none
      - name: Keep the evidence for review
        if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: kijun-bundle
          path: bundle.json # it holds the outputs' texts
          retention-days: 14
