/* Gathers gcov's counters in pages of their own, which counters.c replaces. */
SECTIONS {
    .counters ALIGN(4096) (NOLOAD) : {
        counters_start = .;
        *(.bss.__gcov0.*)
        . = ALIGN(4096);
        counters_end = .;
    }
} INSERT BEFORE .bss;
