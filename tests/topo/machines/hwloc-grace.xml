<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x407" complete_nodeset="0x407">
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x5" complete_nodeset="0x5">
      <object type="NUMANode" os_index="2" cpuset="0x1" complete_cpuset="0x1" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x5" complete_nodeset="0x5"/>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0009:01:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x402" complete_nodeset="0x402">
      <object type="NUMANode" os_index="10" cpuset="0x2" complete_cpuset="0x2" nodeset="0x400" complete_nodeset="0x400"/>
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x402" complete_nodeset="0x402"/>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0010:01:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0019:01:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      </object>
    </object>
  </object>
</topology>
