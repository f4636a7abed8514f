/* Embeds the fat binary of the kernels for windows. */
    .section .rodata
    .balign 16
    .globl windows_image
    .hidden windows_image
    .type windows_image, %object
windows_image:
    .incbin "kernels/cuda/windows/kernels.fatbin"
    .size windows_image, . - windows_image

    .section .note.GNU-stack, "", %progbits
