# Copy this to .github/workflows/ecu.yml. It expects this folder's files at the top of the
# repository, and the address of hardloop's repository in the variable HARDLOOP_REPOSITORY.
name: ECU tests
on: [push, pull_request]

jobs:
  ecu:
    runs-on: ubuntu-24.04
    # The compilers come from this image, whatever the runner has.
    container: rust:1.95-trixie
    steps:
      - uses: actions/checkout@v4
      - name: Install hardloop
        run: cargo install --locked --git "${{ vars.HARDLOOP_REPOSITORY }}"
      # In lockstep, sanitizers and a slow runner change no result, so nothing is ever retried.
      - name: Build
        run: make CFLAGS="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
      - name: Test
        run: hardloop test tests --junit junit.xml --html report.html --record recordings
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ecu-tests
          path: |
            junit.xml
            report.html
            recordings
