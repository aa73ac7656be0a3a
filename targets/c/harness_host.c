/* Serves the harness on standard input and output. */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>

void marvel_harness_serve(void);

int marvel_harness_get(void)
{
    return getchar_unlocked();
}

void marvel_harness_put(int byte)
{
    putchar_unlocked(byte);
    if (byte == '\n') {
        fflush(stdout);
    }
}

int main(void)
{
    marvel_harness_serve();
    return 0;
}
