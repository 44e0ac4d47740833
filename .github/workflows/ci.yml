name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        # e2e/upgrade builds the released commit.
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache-dependency-path: "**/go.sum"}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: make --keep-going lint test

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run: {working-directory: deploy}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: compose/make-passwords
      - run: docker compose run --rm postern keygen /var/lib/postern/keys
      - run: docker compose up --build --wait
      - run: compose/call read billing_find_unpaid_invoices '{}'
      - run: compose/call write billing_record_payment '{"invoice_id":1,"cents":2000}'
      - run: docker compose run --rm postern audit verify --key /var/lib/postern/keys/audit.pub
      - if: failure()
        run: docker compose logs
