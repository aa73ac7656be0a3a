/* From reset to main on a Cortex-M4F. */
#include <stdint.h>
#include <string.h>

#include "board.h"

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88u)
#define FPU_FULL_ACCESS (0xFu << 20)

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

void reset(void)
{
    COPROCESSOR_ACCESS |= FPU_FULL_ACCESS;
    __asm__ volatile("dsb; isb" ::: "memory");
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    main();
}

static void fault(void)
{
    board_trip(-1);
    for (;;) {
        board_idle();
    }
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void), (*unused[11])(void), (*systick)(void);
} vectors = {stack_top, reset, fault, fault, {0}, timer_interrupt};
