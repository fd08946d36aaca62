# Gates each pull request, and makes it the baseline once it is merged.
# In the branch's rules, require the check `gate` and a review from code owners.
name: Kijun

on:
  pull_request:
  push:
    branches: [main]

concurrency: kijun-${{ github.ref }} # one run at a time, so that each adds to the last

env: # the keys that your judges and your system need
  OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
  ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions: { contents: read, actions: read, pull-requests: write }
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the lock is read from the target branch
          persist-credentials: false
      - uses: astral-sh/setup-uv@v10.0.1
      - name: Install your project, which depends on Kijun
        run: uv sync --locked && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
        working-directory: .
      - uses: ./.github/actions/kijun
        with:
          working-directory: .

  promote:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: kijun # limit it to this branch, and keep KIJUN_DEPLOY_KEY in it
    permissions: { contents: write, actions: read, pull-requests: read }
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }}
          fetch-depth: 0
          ssh-key: ${{ secrets.KIJUN_DEPLOY_KEY }} # needed to push to a protected branch
      - uses: astral-sh/setup-uv@v10.0.1
      - name: Install your project, which depends on Kijun
        run: uv sync --locked && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
        working-directory: .
      - uses: ./.github/actions/kijun
        with:
          working-directory: .
