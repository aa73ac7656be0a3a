MARVEL_GEN ?= marvel-gen
include $(or $(shell "$(MARVEL_GEN)" glue make),$(error $(MARVEL_GEN) did not run))

VPATH := ../cortex_m
CC := arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard
CFLAGS := -Os -Wall -Wextra -Wdouble-promotion -Ibuild
LDFLAGS := -T../cortex_m/firmware.ld -nostartfiles --specs=nano.specs --specs=rdimon.specs

CONTROLLER := $(call marvel_gen_controller,motor_current,motor_current.toml,build)
OBJECTS := build/main.o build/board_qemu.o build/startup.o $(CONTROLLER:.c=.o)

build/firmware.elf: $(OBJECTS) firmware.ld
	$(CC) $(LDFLAGS) $(OBJECTS) -o $@

$(OBJECTS): $(CONTROLLER:.c=.h) board.h startup.h

build/%.o: %.c
	$(CC) $(CFLAGS) -c $< -o $@

build/%.o: build/%.c
	$(CC) $(CFLAGS) -c $< -o $@

.PHONY: run clean
run: build/firmware.elf
	qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel $<

clean:
	rm -rf build
