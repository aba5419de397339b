# A conda package with the programs and the Python module. docs/guide/install.md has the command.
context:
  version: 0.2.0

package:
  name: drover-scheduler
  version: ${{ version }}

source:
  path: ../..

build:
  # conda-forge's OpenPMIx has no headers.
  script: python -m pip install . --no-deps --no-build-isolation -C cmake.define.DROVER_WITH_PMIX=OFF

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.25
    - ninja
  host:
    - python >=3.10
    - pip
    - scikit-build-core >=0.11
    - fmt
    - libboost-headers
    - libsqlite
    - msgpack-cxx
    - nlohmann_json
    - openssl 3.*
    - tomlplusplus
    - utfcpp
    - zlib
  run:
    - python
    - cloudpickle >=2.2
  # Only the headers of these are used.
  ignore_run_exports:
    from_package: [fmt, tomlplusplus]

tests:
  - script:
      - drover --version | grep -F ${{ version }}
  - python:
      imports: [drover]

about:
  summary: A batch job scheduler for scientific work that one person runs without root
  license: MIT
  license_file: LICENSE
