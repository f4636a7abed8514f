/* The steps of the driver's virtual memory API that always go together. */
#ifndef TUTTI_CUDA_VMM_H
#define TUTTI_CUDA_VMM_H

#include "src/cuda/driver.h"

typedef CUmemGenericAllocationHandle vmm_handle;

#define VMM_HANDLE_TYPE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

bool vmm_is_supported(CUdevice device);

/* Makes memory that can be exported, and rounds `*bytes` up to what it took. */
enum status vmm_create(CUdevice device, size_t *bytes, vmm_handle *handle);

/* The descriptor is closed on exec. */
enum status vmm_export(vmm_handle handle, int *descriptor);
enum status vmm_import(int descriptor, vmm_handle *handle);

/* Maps a handle for `device` to read and write. The mapping keeps the memory alive, so the handle
 * may be released. */
enum status vmm_map(vmm_handle handle, size_t bytes, CUdevice device, char **address);
enum status vmm_grant(char *address, size_t bytes, CUdevice device);
void vmm_unmap(char *address, size_t bytes);

#endif
