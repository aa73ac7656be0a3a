MARVEL_GEN ?= marvel-gen
include $(or $(shell "$(MARVEL_GEN)" glue make),$(error $(MARVEL_GEN) did not run))

CC := arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb
CFLAGS := -Os -Wall -Wextra -Ibuild
LDFLAGS := -T../cortex_m/firmware.ld -nostartfiles --specs=nano.specs --specs=rdimon.specs

CONTROLLER := $(call marvel_gen_controller,buck,buck.toml,build)
SOURCES := main.c board_qemu.c ../cortex_m/startup.c $(CONTROLLER)

build/firmware.elf: $(SOURCES) $(CONTROLLER:.c=.h) board.h $(wildcard ../cortex_m/*)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) -o $@
