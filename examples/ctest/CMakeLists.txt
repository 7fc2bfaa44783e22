cmake_minimum_required(VERSION 3.24)
project(my_kernels LANGUAGES NONE)

find_package(opgate REQUIRED)
enable_testing()

# Runs your own cases on your kernel.
opgate_add_test(NAME fused_norm KERNELS ../kernels/fused/kernel.json CASES ../kernels/cases.json)

# Runs the shipped cases that your kernel accepts, as two tests that can run in parallel.
opgate_add_test(NAME activation KERNELS ../kernels/strided/kernel.json SHARDS 2 OPTIONS --require-supported)
