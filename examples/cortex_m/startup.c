/* From reset to main on a Cortex-M, and its SysTick timer. */
#include "startup.h"

#include <string.h>

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88u)
#define FPU_FULL_ACCESS (0xFu << 20)
#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010u)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014u)
#define SYSTICK_VALUE (*(volatile uint32_t *)0xE000E018u)
#define SYSTICK_INTERRUPT_ON_CPU_CLOCK 7u

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

void systick_start(uint32_t cycles)
{
    SYSTICK_RELOAD = cycles - 1u;
    SYSTICK_VALUE = 0u;
    SYSTICK_CONTROL = SYSTICK_INTERRUPT_ON_CPU_CLOCK;
}

void systick_stop(void)
{
    SYSTICK_CONTROL = 0u;
}

void reset(void)
{
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= FPU_FULL_ACCESS;
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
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
