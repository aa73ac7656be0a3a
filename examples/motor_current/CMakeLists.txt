cmake_minimum_required(VERSION 3.19)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_LIST_DIR}/cortex-m4f.cmake")
project(motor_current C)

find_program(MARVEL_GEN marvel-gen REQUIRED)
execute_process(COMMAND "${MARVEL_GEN}" glue cmake OUTPUT_VARIABLE glue
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${glue}")

add_executable(firmware main.c board_qemu.c ../cortex_m/startup.c)
marvel_gen_add_controller(firmware PROBLEM motor_current.toml)

set(layout "${CMAKE_CURRENT_SOURCE_DIR}/../cortex_m/firmware.ld")
set_target_properties(firmware PROPERTIES SUFFIX .elf LINK_DEPENDS "${layout}")
target_compile_options(firmware PRIVATE -Os -Wall -Wextra -Wdouble-promotion)
target_link_options(firmware PRIVATE "-T${layout}" -nostartfiles
                    --specs=nano.specs --specs=rdimon.specs)

enable_testing()
add_test(NAME step_response
         COMMAND qemu-system-arm -M mps2-an386 -nographic -semihosting
                 -kernel $<TARGET_FILE:firmware>)
set_tests_properties(step_response PROPERTIES TIMEOUT 60)
