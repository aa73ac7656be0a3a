/* A port of the harness to qemu's mps2-an386, a Cortex-M4F, on its first UART. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CONTROL REGISTER(0x40004008u)
#define UART_DIVIDER REGISTER(0x40004010u)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88u)
#define RESET_CONTROL REGISTER(0xE000ED0Cu)

/* What goes wrong, well into the campaign. */
#ifndef MISHAP
#define MISHAP
#endif

void marvel_harness_serve(void);
static unsigned lines;

int marvel_harness_get(void)
{
    while (!(UART_STATE & 2u)) {
    }
    return (int)UART_DATA;
}

void marvel_harness_put(int byte)
{
    if (byte == '\n' && ++lines == 110u) {
        MISHAP;
    }
    while (UART_STATE & 1u) {
    }
    UART_DATA = (uint32_t)byte;
}

void start(void)
{
    COPROCESSOR_ACCESS |= 0xFu << 20;
    lines = 0u;
    UART_DIVIDER = 16u;
    UART_CONTROL = 3u;
    marvel_harness_serve();
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    (void *)0x20100000u,
    (void *)start,
};
