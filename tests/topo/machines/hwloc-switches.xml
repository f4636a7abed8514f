<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3">
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1">
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:10:01.0">
          <object type="Bridge" bridge_type="1-1" pci_busid="0000:11:00.0">
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:12:00.0">
              <object type="PCIDev" pci_busid="0000:13:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
            </object>
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:12:01.0">
              <object type="PCIDev" pci_busid="0000:14:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
            </object>
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:12:02.0">
              <object type="Bridge" bridge_type="1-1" pci_busid="0000:15:00.0">
                <object type="Bridge" bridge_type="1-1" pci_busid="0000:16:00.0">
                  <object type="PCIDev" pci_busid="0000:17:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:10:02.0">
          <object type="PCIDev" pci_busid="0000:18:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:20:01.0">
          <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="Bridge" bridge_type="0-1">
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:80:01.0">
          <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
        </object>
      </object>
    </object>
  </object>
</topology>
