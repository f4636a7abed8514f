/* Embeds the kernels' fat binary: PTX, and the machine code that was assembled from it. */
    .section .rodata
    .balign 16
    .globl kernel_image
    .hidden kernel_image
    .type kernel_image, %object
kernel_image:
    .incbin "kernels/cuda/kernels.fatbin"
    .size kernel_image, . - kernel_image

    .section .note.GNU-stack, "", %progbits
