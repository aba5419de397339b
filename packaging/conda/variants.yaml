# The oldest glibc is that of RHEL 8, as for the tarball.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
python: ["3.12"]
