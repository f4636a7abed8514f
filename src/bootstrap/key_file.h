/* The file that NCCL_TUTTI_KEY_FILE names. */
#ifndef TUTTI_BOOTSTRAP_KEY_FILE_H
#define TUTTI_BOOTSTRAP_KEY_FILE_H

#include "src/bootstrap/guard.h"

/* Copies that differ only in what editors and shells add give the same key. */
enum status key_file_read(const char *path, uint8_t key[KEY_BYTES]);

#endif
