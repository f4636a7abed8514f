/* Embeds the fat binary of the router's kernels. */
    .section .rodata
    .balign 16
    .globl experts_image
    .hidden experts_image
    .type experts_image, %object
experts_image:
    .incbin "kernels/cuda/experts/kernels.fatbin"
    .size experts_image, . - experts_image

    .section .note.GNU-stack, "", %progbits
