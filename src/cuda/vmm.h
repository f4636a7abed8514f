/* The steps of the driver's virtual memory API that always go together. */
#ifndef TUTTI_CUDA_VMM_H
#define TUTTI_CUDA_VMM_H

#include "src/cuda/driver.h"

typedef CUmemGenericAllocationHandle vmm_handle;

/* How a handle travels: within a host, or as plain bytes within an NVLink clique. */
#define VMM_BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define VMM_BY_FABRIC CU_MEM_HANDLE_TYPE_FABRIC

bool vmm_is_supported(CUdevice device);

/* Tries it, with the device's context current: the attribute is set even where IMEX is missing. */
bool fabric_is_usable(CUdevice device);

/* The unit in which memory is mapped. */
enum status vmm_granule(CUdevice device, size_t *bytes);

/* Makes memory that can be exported, and rounds `*bytes` up to what it took. */
enum status vmm_create(CUdevice device, CUmemAllocationHandleType type, size_t *bytes,
                       vmm_handle *handle);

/* The descriptor is closed on exec. */
enum status vmm_export(vmm_handle handle, int *descriptor);
enum status vmm_import(int descriptor, vmm_handle *handle);

/* The bytes keep nothing alive, so hold the handle until all have imported them. */
enum status vmm_export_fabric(vmm_handle handle, CUmemFabricHandle *exported);
enum status vmm_import_fabric(CUmemFabricHandle *exported, vmm_handle *handle);

/* Maps a handle for `device` to read and write. The mapping keeps the memory alive, so the handle
 * may be released. */
enum status vmm_map(vmm_handle handle, size_t bytes, CUdevice device, char **address);
enum status vmm_grant(char *address, size_t bytes, CUdevice device);
void vmm_unmap(char *address, size_t bytes);

/* A dma-buf descriptor for mapped memory, closed on exec. It is -1 where the driver gives none,
 * as for an address that does not begin a page of the host (64 KiB on Grace). */
int vmm_dmabuf(char *address, size_t bytes, CUdevice device);

#endif
