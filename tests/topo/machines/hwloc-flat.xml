<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3">
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
    </object>
    <object type="Bridge" bridge_type="0-1">
      <object type="PCIDev" pci_busid="0000:00:10.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      <object type="PCIDev" pci_busid="0000:00:11.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      <object type="PCIDev" pci_busid="0000:00:12.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      <object type="PCIDev" pci_busid="0000:00:13.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      <object type="PCIDev" pci_busid="0000:00:1a.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
      <object type="PCIDev" pci_busid="0000:00:1b.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
    </object>
  </object>
</topology>
